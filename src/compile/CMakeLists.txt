clary_layer(compile PUBLIC clary_models PRIVATE clary_train)
