# Precast's CMake package. Finding it defines precast_add_library, add_triton_kernel and
# triton_aot_finalize, and does nothing else until one of them is called.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Precast_FOUND FALSE)
  set(Precast_NOT_FOUND_MESSAGE "Precast needs CMake 3.20 or later.")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# The tool runs on the build machine, so it is never looked for in a cross compiler's sysroot.
function(_precast_find_tool)
  find_program(PRECAST_EXECUTABLE precast
    HINTS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin"
    NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH NO_PACKAGE_ROOT_PATH NO_CMAKE_FIND_ROOT_PATH
    REQUIRED DOC "The precast tool")
endfunction()

# Sets `result` to the start of a command that runs the tool.
function(_precast_command result)
  set(command "${PRECAST_EXECUTABLE}")
  if(PRECAST_PYTHON)
    list(PREPEND command "${CMAKE_COMMAND}" -E env "PRECAST_PYTHON=${PRECAST_PYTHON}")
  endif()
  set(${result} "${command}" PARENT_SCOPE)
endfunction()

# Generated code is valid C and C++. Sets `result` to `preferred` if the project has enabled that
# language, and else to the other.
function(_precast_language result preferred other)
  if(CMAKE_${preferred}_COMPILER_LOADED)
    set(${result} ${preferred} PARENT_SCOPE)
  elseif(CMAKE_${other}_COMPILER_LOADED)
    set(${result} ${other} PARENT_SCOPE)
  else()
    message(FATAL_ERROR "Precast generates code for a C or C++ compiler: add C or CXX to project().")
  endif()
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/PrecastLibrary.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PrecastTritonKernel.cmake")

cmake_policy(POP)
