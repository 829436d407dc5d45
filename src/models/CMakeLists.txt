clary_layer(models PUBLIC clary_nn clary_text clary_data PRIVATE clary_net)
