# A project of its own, which scripts/fuzz builds with Clang: the parsers with coverage, ASan and
# UBSan. The quick run of ../CMakeLists.txt links the same targets against the ordinary core.
cmake_minimum_required(VERSION 3.20)
project(PrecastFuzz LANGUAGES CXX)

option(ONLY_TO_LINK "Compile quickly, to see that the list of sources below is complete" OFF)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
include("${root}/src/messages/generate.cmake")
generate_messages("${root}/python" "${PROJECT_BINARY_DIR}/generated")
add_executable(fuzz_parsers)
function(add_batch name)
  list(TRANSFORM ARGN PREPEND "${root}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(fuzz_parsers PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endfunction()
add_batch(targets tests/fuzz/*.cpp)
add_batch(rules src/base/error.cpp src/base/files.cpp src/base/hash.cpp src/base/leftovers.cpp
  src/base/signals.cpp src/base/strings.cpp src/expr/*.cpp src/program/program.cpp
  src/program/target.cpp src/program/types.cpp)
add_batch(manifest src/manifest/*.cpp src/emit/c/code.cpp src/emit/c/header.cpp
  src/emit/c/taken_names.cpp)
add_batch(formats src/base/json.cpp src/messages/codec.cpp src/binary/*.cpp src/lock/*.cpp src/tune/results/*.cpp
  src/program/outline.cpp src/worker/frames.cpp src/languages/cuda/declaration.cpp
  src/base/listing.cpp src/cache/input.cpp)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
set_target_properties(fuzz_parsers PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP CXX_STANDARD 20
  CXX_SCAN_FOR_MODULES OFF)
target_include_directories(fuzz_parsers PRIVATE "${root}/src" "${root}" "${PROJECT_BINARY_DIR}/generated")
target_compile_definitions(fuzz_parsers PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(fuzz_parsers PRIVATE -ffp-contract=off -w)
if(NOT ONLY_TO_LINK)
  target_compile_options(fuzz_parsers PRIVATE -O1 -gline-tables-only ${sanitizers})
endif()
target_link_options(fuzz_parsers PRIVATE ${sanitizers})
target_link_libraries(fuzz_parsers PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json OpenSSL::Crypto)
