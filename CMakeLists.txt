cmake_minimum_required(VERSION 3.25)
project(clary VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
option(BUILD_TESTING "Build the tests and benchmarks" OFF)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/embed.cmake)

# One library per folder of src/, linked only to the layers below it.
function(clary_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(clary_${name} STATIC ${sources})
  target_include_directories(clary_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(clary_${name} ${ARGN})
endfunction()

set(CLARY_LAYERS base net html text data debug kernels nn models train compile serve platform api cli)
foreach(layer IN LISTS CLARY_LAYERS)
  add_subdirectory(src/${layer})
endforeach()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
