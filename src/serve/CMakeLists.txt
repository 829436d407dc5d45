find_package(prometheus-cpp REQUIRED CONFIG)

clary_layer(serve PUBLIC clary_models clary_net PRIVATE prometheus-cpp::core)
