find_package(ICU REQUIRED COMPONENTS uc)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

clary_layer(data
  PUBLIC clary_base
  PRIVATE ICU::uc ZLIB::ZLIB ${CSV_LIBRARY})
