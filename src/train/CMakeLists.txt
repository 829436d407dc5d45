clary_layer(train PUBLIC clary_models)
