pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

clary_layer(debug PUBLIC clary_base PRIVATE clary_html PkgConfig::re2)
