option(PRECAST_EXTENDED_TESTS "Also build the fuzzer and the benchmarks, which need more packages" ON)

# The Makefile unpacks these libraries there if the system lacks them.
list(APPEND CMAKE_PREFIX_PATH "${PROJECT_BINARY_DIR}/packages/usr")
find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Triton's package has the vendors' headers, so the tests need no CUDA or ROCm installation.
set(PRECAST_PYTHON "${PROJECT_SOURCE_DIR}/.venv/bin/python" CACHE FILEPATH "A Python with Triton")
execute_process(COMMAND "${PRECAST_PYTHON}" -c "import triton; print(triton.__path__[0])"
  OUTPUT_VARIABLE triton OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_library(vendor_headers INTERFACE)
target_include_directories(vendor_headers SYSTEM INTERFACE
  "${triton}/backends/nvidia/include" "${triton}/backends/amd/include")
target_compile_definitions(vendor_headers INTERFACE __HIP_PLATFORM_AMD__)

# Defines the target NAME_sources, and sets NAME_folder and NAME_source. The CMake package cannot be
# used here, since it runs the tool while configuring.
function(generate_library_sources name manifest_folder)
  set(out "${PROJECT_BINARY_DIR}/generated/${name}")
  add_custom_command(OUTPUT "${out}/stamp"
    BYPRODUCTS "${out}/src/${name}/${name}.cpp" "${out}/src/${name}/precast-runtime.h" "${out}/include/${name}.h"
    COMMAND "${CMAKE_COMMAND}" -E env "PRECAST_PYTHON=${PRECAST_PYTHON}"
      "PRECAST_CACHE_DIR=${PROJECT_BINARY_DIR}/cache" $<TARGET_FILE:precast>
      -C "${manifest_folder}" build --sources-only --out "${out}" --stamp "${out}/stamp" --depfile "${out}/stamp.d"
    DEPENDS precast DEPFILE "${out}/stamp.d" VERBATIM)
  add_custom_target(${name}_sources DEPENDS "${out}/stamp")
  set(${name}_folder "${out}" PARENT_SCOPE)
  set(${name}_source "${out}/src/${name}/${name}.cpp" PARENT_SCOPE)
endfunction()

# The fake drivers. A program that links against one finds it, or a real driver, through LD_LIBRARY_PATH.
set(fakes_folder "${PROJECT_BINARY_DIR}/fakes")
add_library(fake_recorder OBJECT fakes/recorder.cpp)
file(GLOB sources CONFIGURE_DEPENDS fakes/cuda_*.cpp)
add_library(fake_cuda SHARED ${sources})
add_library(fake_hip SHARED fakes/hip.cpp)
target_link_libraries(fake_recorder PUBLIC precast_core precast_warnings vendor_headers)
foreach(fake fake_cuda fake_hip)
  target_link_libraries(${fake} PRIVATE fake_recorder)
  target_link_options(${fake} PRIVATE LINKER:-Bsymbolic)
endforeach()
set_target_properties(fake_recorder PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON
  LIBRARY_OUTPUT_DIRECTORY "${fakes_folder}")
set_target_properties(fake_hip PROPERTIES OUTPUT_NAME amdhip64 LIBRARY_OUTPUT_DIRECTORY "${fakes_folder}")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_SKIP_BUILD_RPATH ON)

# The tests' own code is compiled once. Only the library under test is instrumented.
generate_library_sources(suite "${CMAKE_CURRENT_SOURCE_DIR}/runtime")
file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(runtime_tests OBJECT ${sources})
add_dependencies(runtime_tests suite_sources)
set_target_properties(runtime_tests PROPERTIES UNITY_BUILD ON)
target_compile_options(runtime_tests PRIVATE -O0)
target_include_directories(runtime_tests SYSTEM PRIVATE "${suite_folder}/include")
target_link_libraries(runtime_tests PUBLIC precast_warnings vendor_headers GTest::gmock GTest::gtest_main)

function(add_runtime_suite name)
  add_executable(${name} "${suite_source}")
  add_dependencies(${name} suite_sources)
  target_compile_options(${name} PRIVATE -g "-Wa,-I${suite_folder}/src/suite" ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE runtime_tests fake_cuda)
  gtest_add_tests(TARGET ${name} SOURCES ${sources} TEST_PREFIX ${name}. TEST_LIST tests)
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${fakes_folder}" TIMEOUT 60)
endfunction()
add_runtime_suite(runtime_suite)
add_runtime_suite(runtime_suite_asan -fsanitize=address,undefined -fno-sanitize-recover=all)
add_runtime_suite(runtime_suite_tsan -fsanitize=thread)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
add_dependencies(unit_tests suite_sources)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE SUITE_IMAGES="${suite_folder}/src/suite/images")
target_link_libraries(unit_tests PRIVATE
  precast_core precast_warnings vendor_headers rapidcheck GTest::gmock GTest::gtest_main)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST
  PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=1000")

add_executable(probe e2e/probe.cpp)
target_link_libraries(probe PRIVATE precast_core precast_warnings)
target_link_options(probe PRIVATE -static-libstdc++ -static-libgcc)

add_executable(compile_tasks e2e/compile_tasks.cpp)
target_link_libraries(compile_tasks PRIVATE precast_core precast_warnings)
target_link_options(compile_tasks PRIVATE -static-libstdc++ -static-libgcc)

add_subdirectory(toy_language)

if(NOT PRECAST_EXTENDED_TESTS)
  return()
endif()

add_subdirectory(gpu)

# A short run of libFuzzer from a fixed seed. It links the ordinary core, which has no coverage
# counters, so each input's result guides it instead (fuzz/entry.cpp). scripts/fuzz does the full run.
find_program(CLANG NAMES clang-22 REQUIRED)
execute_process(COMMAND "${CLANG}" "-print-file-name=libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a"
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS "${libfuzzer}")
  message(FATAL_ERROR "The tests need libFuzzer. On Debian or Ubuntu: apt install libclang-rt-22-dev")
endif()
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_executable(fuzz_parsers ${sources})
set_target_properties(fuzz_parsers PROPERTIES UNITY_BUILD ON)
target_compile_options(fuzz_parsers PRIVATE -O0)
target_link_libraries(fuzz_parsers PRIVATE precast_core precast_warnings "${libfuzzer}")
add_test(NAME fuzz_parsers
  COMMAND "${PRECAST_PYTHON}" "${PROJECT_SOURCE_DIR}/scripts/fuzz" --quick $<TARGET_FILE:fuzz_parsers> 3000)
add_test(NAME fuzz_project_links
  COMMAND "${CMAKE_CTEST_COMMAND}" --build-and-test "${CMAKE_CURRENT_SOURCE_DIR}/fuzz" fuzz-links
    --build-generator "${CMAKE_GENERATOR}" --build-noclean
    --build-options -DCMAKE_CXX_COMPILER=clang++-22 -DONLY_TO_LINK=ON)
