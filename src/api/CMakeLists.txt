find_package(pugixml REQUIRED)

clary_layer(api PUBLIC clary_platform clary_net PRIVATE pugixml::pugixml)
