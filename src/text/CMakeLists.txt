find_package(ICU REQUIRED COMPONENTS uc)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

clary_layer(text PUBLIC clary_base PRIVATE ICU::uc PkgConfig::PCRE2)
target_include_directories(clary_text SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
