clary_layer(train PUBLIC clary_debug clary_models)
