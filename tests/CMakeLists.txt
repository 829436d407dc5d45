find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(clary_test_main OBJECT support/main.cpp)
target_include_directories(clary_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(clary_test_main PUBLIC GTest::gmock rapidcheck clary_base)

# One test program per layer, from the folder of the same name.
foreach(layer IN LISTS CLARY_LAYERS)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_test ${sources})
    target_link_libraries(${layer}_test PRIVATE clary_test_main clary_${layer})
    target_compile_options(${layer}_test PRIVATE -O0)
    add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  endif()
endforeach()
