pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)

clary_layer(debug PUBLIC clary_base PRIVATE clary_html PkgConfig::re2 PkgConfig::PCRE2)
