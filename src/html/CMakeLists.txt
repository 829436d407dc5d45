clary_layer(html PUBLIC clary_base)
