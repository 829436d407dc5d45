add_executable(time_engine time_engine.cpp)
target_link_libraries(time_engine PRIVATE clary_models)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(measure_peak measure_peak.cpp)
  target_link_libraries(measure_peak PRIVATE clary_base)
  add_library(only_avx2 MODULE only_avx2.cpp)
endif()
