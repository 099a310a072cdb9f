# Nearly all of a file's compile time is its third-party headers, so files are compiled in batches.
option(PRECAST_BATCH_BY_FOLDER "Slower to build whole, and faster after a small change" OFF)
function(add_batch target name)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(${target} PRIVATE ${sources})
    if(PRECAST_BATCH_BY_FOLDER)
      string(MAKE_C_IDENTIFIER ${folder} name)
    endif()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

include(messages/generate.cmake)
generate_messages("${PROJECT_SOURCE_DIR}/python" "${PROJECT_BINARY_DIR}/generated")

add_library(precast_core STATIC)
add_batch(precast_core foundation base messages expr program manifest binary cache worker emit emit/c emit/bindings
  toolchain lock tune/results)
add_batch(precast_core compiler compiler compiler/graph compiler/passes compiler/loops compiler/schedule
  compiler/codegen)
file(GLOB languages LIST_DIRECTORIES ON RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS languages/*)
add_batch(precast_core pipeline languages ${languages} export export/kernel export/function
  check tune generate build compat)
add_batch(precast_core record record)
target_include_directories(precast_core PUBLIC . "${PROJECT_SOURCE_DIR}")
target_include_directories(precast_core SYSTEM PRIVATE "${TOMLPLUSPLUS_INCLUDE_DIR}" "${CURL_INCLUDE_DIR}")
target_include_directories(precast_core PUBLIC "${PROJECT_BINARY_DIR}/generated")
target_compile_definitions(precast_core PRIVATE PRECAST_VERSION="${PROJECT_VERSION}")
target_compile_options(precast_core PRIVATE -ffp-contract=off)
target_link_libraries(precast_core
  PUBLIC fmt::fmt-header-only nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::Crypto precast_warnings)

# A test puts a registry of its own in the place of this one.
set_source_files_properties(languages/registry.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(precast_cli OBJECT)
add_batch(precast_cli cli cli)
target_link_libraries(precast_cli PUBLIC precast_core PRIVATE CLI11::CLI11 precast_warnings)

add_executable(precast)
target_link_libraries(precast PRIVATE precast_cli)
target_link_options(precast PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(precast PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

if(PRECAST_BATCH_BY_FOLDER)
  target_precompile_headers(precast_core PRIVATE <algorithm> <filesystem> <functional> <map> <set> <variant>
    <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
endif()
set_target_properties(precast_core precast_cli PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP POSITION_INDEPENDENT_CODE ON)

# Each has the name of the driver that it stands in for, so that a library opens it in that one's place.
foreach(driver cuda:libcuda.so.1 hip:libamdhip64.so)
  string(REPLACE ":" ";" driver ${driver})
  list(POP_FRONT driver vendor file)
  add_library(cpu_driver_${vendor} SHARED cpu_driver/${vendor}.cpp)
  target_include_directories(cpu_driver_${vendor} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(cpu_driver_${vendor} PRIVATE precast_warnings)
  target_link_options(cpu_driver_${vendor} PRIVATE LINKER:--as-needed LINKER:-Bsymbolic)
  set_target_properties(cpu_driver_${vendor} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/share/precast/cpu-driver")
  add_dependencies(precast cpu_driver_${vendor})
endforeach()

target_sources(cpu_driver_cuda PRIVATE cpu_driver/cuda_names.cpp)

add_library(target_nvml SHARED target_device/nvml.cpp)
add_executable(target_nvidia_smi target_device/nvidia_smi.cpp)
target_link_libraries(target_nvidia_smi PRIVATE fmt::fmt-header-only)
target_link_options(target_nvidia_smi PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(target_nvml PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME libnvidia-ml.so.1)
set_target_properties(target_nvidia_smi PROPERTIES OUTPUT_NAME nvidia-smi)
foreach(target target_nvml target_nvidia_smi)
  target_link_libraries(${target} PRIVATE precast_warnings)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/share/precast/target-device"
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/share/precast/target-device")
  add_dependencies(precast ${target})
endforeach()
# Python, which loads these, was built without sanitizers.
foreach(target cpu_driver_cuda target_nvml target_nvidia_smi)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

# It is loaded into programs that were built without sanitizers.
add_library(observer MODULE observer/observer.c)
target_compile_definitions(observer PRIVATE _GNU_SOURCE)
target_compile_options(observer PRIVATE -fno-sanitize=all)
target_link_options(observer PRIVATE -fno-sanitize=all)
target_link_libraries(observer PRIVATE precast_warnings ${CMAKE_DL_LIBS})
set_target_properties(observer PROPERTIES OUTPUT_NAME precast-observer C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/share/precast/observer")
add_dependencies(precast observer)
