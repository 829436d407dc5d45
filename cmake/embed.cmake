# Gives the target a private header with the text of each file as the constant clary::embedded::STEM.
function(clary_embed target header)
  set(constants "")
  foreach(path IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    cmake_path(GET path STEM stem)
    file(READ ${path} text)
    string(APPEND constants "inline constexpr const char* ${stem} = R\"embedded(${text})embedded\";\n")
  endforeach()
  file(CONFIGURE OUTPUT ${header} @ONLY
       CONTENT "#pragma once\n\nnamespace clary::embedded {\n\n@constants@\n}  // namespace clary::embedded\n")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# As embedded_python.h, from paths under python/.
function(clary_embed_python target)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/python/ OUTPUT_VARIABLE paths)
  clary_embed(${target} embedded_python.h ${paths})
endfunction()

# Gives the target a private header, LISTING.h, in which clary::embedded::LISTING lists the path and
# the text of each file under the root that matches a pattern.
function(clary_embed_folder target listing root)
  list(TRANSFORM ARGN PREPEND ${root}/)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${root} ${ARGN})
  set(entries "")
  foreach(name IN LISTS names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/${name})
    file(READ ${root}/${name} text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${listing}.h @ONLY CONTENT [[
#pragma once

namespace clary::embedded {

inline constexpr struct {
  const char* path;
  const char* text;
} @listing@[] = {
@entries@};

}  // namespace clary::embedded
]])
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
