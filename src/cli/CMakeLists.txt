find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(clary ${sources})
target_link_libraries(clary PRIVATE clary_serve clary_train clary_compile clary_console CLI11::CLI11)
target_compile_definitions(clary PRIVATE CLARY_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and parsing runs once.
set_source_files_properties(main.cpp assistance.cpp debug_arguments.cpp engine_arguments.cpp serve_arguments.cpp server_arguments.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
