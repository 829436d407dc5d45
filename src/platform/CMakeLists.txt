find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

clary_layer(platform PUBLIC clary_debug clary_net PRIVATE ZLIB::ZLIB SQLite::SQLite3 yaml-cpp PkgConfig::re2)
clary_embed_folder(clary_platform python_files ${PROJECT_SOURCE_DIR}/python sitecustomize.py clary/*.py)
