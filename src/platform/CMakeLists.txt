find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

clary_layer(platform PUBLIC clary_base PRIVATE SQLite::SQLite3 yaml-cpp PkgConfig::re2)

set(sitecustomize_file ${PROJECT_SOURCE_DIR}/python/sitecustomize.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sitecustomize_file})
file(READ ${sitecustomize_file} sitecustomize)
configure_file(embedded_python.h.in embedded_python.h @ONLY)
target_include_directories(clary_platform PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
