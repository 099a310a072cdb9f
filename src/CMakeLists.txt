# Each folder is one unity batch: nearly all of a file's compile time is its third-party headers.
add_library(precast_core STATIC)
# A subfolder that is listed has a batch of its own.
foreach(folder base expr program manifest binary cache worker frontend frontend/function emit toolchain lock build compat)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  target_sources(precast_core PRIVATE ${sources})
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_include_directories(precast_core PUBLIC . "${PROJECT_SOURCE_DIR}")
target_include_directories(precast_core SYSTEM PRIVATE "${TOMLPLUSPLUS_INCLUDE_DIR}")
target_compile_definitions(precast_core PRIVATE PRECAST_VERSION="${PROJECT_VERSION}")
target_compile_options(precast_core PRIVATE -ffp-contract=off)
target_link_libraries(precast_core
  PUBLIC fmt::fmt-header-only nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::Crypto precast_warnings)

file(GLOB sources CONFIGURE_DEPENDS "cli/*.cpp")
add_executable(precast ${sources})
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP cli)
target_link_libraries(precast PRIVATE precast_core CLI11::CLI11 precast_warnings)
target_link_options(precast PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(precast PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

set_target_properties(precast_core precast PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP POSITION_INDEPENDENT_CODE ON)
