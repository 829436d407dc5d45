find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)
find_package(CURL 7.85 REQUIRED)

clary_layer(net
  PUBLIC clary_base
  PRIVATE Boost::url CURL::libcurl)
