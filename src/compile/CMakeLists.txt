clary_layer(compile PUBLIC clary_models)
