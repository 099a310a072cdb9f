cmake_minimum_required(VERSION 3.20)
project(Precast VERSION 0.1.0 LANGUAGES C CXX)

option(PRECAST_BUILD_TESTS "Build the tests, the fake drivers and the benchmarks" OFF)

# The tool spends its time waiting for compilers, and builds much faster this way.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE MinSizeRel)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The tool links statically against all but libc, so that it runs wherever its wheel goes.
set(OPENSSL_USE_STATIC_LIBS ON)
find_package(OpenSSL QUIET COMPONENTS Crypto)
find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_package(CLI11 QUIET)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h)
find_path(CURL_INCLUDE_DIR curl/curl.h)
if(NOT (OPENSSL_FOUND AND fmt_FOUND AND nlohmann_json_FOUND AND CLI11_FOUND AND TOMLPLUSPLUS_INCLUDE_DIR
    AND CURL_INCLUDE_DIR))
  message(FATAL_ERROR "A library that Precast is built with is missing. On Debian or Ubuntu:\n"
    "  apt install libssl-dev libfmt-dev nlohmann-json3-dev libcli11-dev libtomlplusplus-dev libcurl4-openssl-dev")
endif()

add_library(precast_warnings INTERFACE)
target_compile_options(precast_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${PRECAST_BUILD_TESTS}>:-Werror>)
# GCC 12 raises the first, and GCC 13 the second, on correct uses of the standard library.
target_compile_options(precast_warnings INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-dangling-reference>")

add_subdirectory(src)

# The build tree is laid out as an installation is, so the tool runs from either.
set(resources python kernels runtime bindings schema guides examples/starter cmake/vendored)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/precast")
foreach(resource IN LISTS resources)
  cmake_path(GET resource FILENAME name)
  file(RELATIVE_PATH link "${PROJECT_BINARY_DIR}/share/precast" "${PROJECT_SOURCE_DIR}/${resource}")
  file(CREATE_LINK "${link}" "${PROJECT_BINARY_DIR}/share/precast/${name}" SYMBOLIC)
endforeach()

include(CMakePackageConfigHelpers)
set(package_folder "${PROJECT_BINARY_DIR}/share/cmake/Precast")
# A release serves whatever was written for an earlier one.
write_basic_package_version_file("${package_folder}/PrecastConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
foreach(file PrecastConfig.cmake PrecastLibrary.cmake PrecastTritonKernel.cmake vendored/precast-drift.cmake
    vendored/precast-targets.cmake vendored/precast-triton-aot.cmake)
  configure_file("cmake/${file}" "${package_folder}/${file}" COPYONLY)
endforeach()

if(SKBUILD)
  set(bin_destination "${SKBUILD_SCRIPTS_DIR}")
  set(share_destination "${SKBUILD_DATA_DIR}/share")
else()
  set(bin_destination bin)
  set(share_destination share)
endif()
install(TARGETS precast DESTINATION "${bin_destination}")
install(TARGETS cpu_driver_cuda cpu_driver_hip DESTINATION "${share_destination}/precast/cpu-driver")
install(TARGETS target_nvml target_nvidia_smi DESTINATION "${share_destination}/precast/target-device")
install(TARGETS observer DESTINATION "${share_destination}/precast/observer")
install(DIRECTORY ${resources} DESTINATION "${share_destination}/precast"
  PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE PATTERN ".*" EXCLUDE)
install(DIRECTORY "${package_folder}" DESTINATION "${share_destination}/cmake")

if(PRECAST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
