find_package(hwy REQUIRED)

add_library(clary_kernels STATIC cpu/dispatch.cpp cpu/parallel.cpp cpu/waiting.cpp)
target_link_libraries(clary_kernels PUBLIC clary_base PRIVATE hwy::hwy)

# cpu/vector is compiled once for each instruction set that cpu/dispatch.cpp can choose.
function(clary_instruction_set name)
  file(GLOB sources CONFIGURE_DEPENDS cpu/vector/*.cpp)
  add_library(clary_${name} OBJECT ${sources})
  target_include_directories(clary_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(clary_${name} PRIVATE hwy::hwy)
  target_compile_definitions(clary_${name} PRIVATE CLARY_ISA=${name} CLARY_ISA_NAME="${name}" HWY_COMPILE_ONLY_STATIC)
  # Contraction would round a row's whole vectors and its remainder differently.
  target_compile_options(clary_${name} PRIVATE -ffp-contract=off -fno-math-errno ${ARGN})
  # GCC 12 warns about the deliberately undefined vectors inside its own intrinsics.
  target_compile_options(clary_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  target_sources(clary_kernels PRIVATE $<TARGET_OBJECTS:clary_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(avx2 -march=x86-64-v3 -maes -mpclmul)
  set(avx512 -march=x86-64-v4 -maes -mpclmul)
  clary_instruction_set(avx2 ${avx2})
  clary_instruction_set(avx2_vnni ${avx2} -mavxvnni)
  clary_instruction_set(avx512 ${avx512})
  clary_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
  clary_instruction_set(avx512_bf16 ${avx512} -mavx512vnni -mavx512bf16)
else()
  # Highway marks its NEON functions as needing the crypto extension.
  clary_instruction_set(neon -march=armv8-a+crypto)
endif()
