# precast_add_library(<target> [STATIC | SHARED] [MANIFEST <file>] [TARGETS <gpu>...] [NO_KERNELS])
#
# The tool compiles the kernels and writes source code, which the project's own compiler builds. So
# the library follows the project's flags, sanitizers and cross compiler.
function(precast_add_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED;NO_KERNELS" "MANIFEST" "TARGETS")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR (arg_STATIC AND arg_SHARED))
    message(FATAL_ERROR "precast_add_library(${ARGV}) is not of the form precast_add_library("
      "<target> [STATIC | SHARED] [MANIFEST <file>] [TARGETS <gpu>...] [NO_KERNELS])")
  endif()
  option(PRECAST_ENABLE_KERNELS "If OFF, Precast libraries embed nothing and run only fallbacks" ON)
  _precast_find_tool()
  _precast_command(precast)
  _precast_language(language CXX C)

  if(NOT arg_MANIFEST)
    set(arg_MANIFEST precast.toml)
  endif()
  cmake_path(ABSOLUTE_PATH arg_MANIFEST NORMALIZE OUTPUT_VARIABLE manifest)
  # The library's name, which the outputs' names follow, is in the manifest.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest}")
  execute_process(COMMAND "${PRECAST_EXECUTABLE}" -C "${manifest}" inspect --name
    RESULT_VARIABLE status OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Precast could not read ${manifest}; see above.")
  endif()

  list(TRANSFORM arg_TARGETS PREPEND "--target=" OUTPUT_VARIABLE options)
  if(arg_NO_KERNELS OR NOT PRECAST_ENABLE_KERNELS)
    list(APPEND options --no-kernels)
  endif()

  # The tool does not rewrite a file that is unchanged, so only the stamp always gets a new time.
  set(out "${CMAKE_CURRENT_BINARY_DIR}/precast/${target}")
  set(source "${out}/src/${name}/${name}.cpp")
  set(header "${out}/include/${name}.h")
  file(CONFIGURE OUTPUT "${out}/options" CONTENT "@options@ @PRECAST_PYTHON@" @ONLY)
  add_custom_command(OUTPUT "${out}/stamp"
    BYPRODUCTS "${source}" "${header}" "${out}/src/${name}/precast-runtime.h"
    COMMAND ${precast} -C "${manifest}" build --sources-only --out "${out}" ${options}
      --stamp "${out}/stamp" --depfile "${out}/stamp.d"
    DEPENDS "${manifest}" "${PRECAST_EXECUTABLE}" "${out}/options"
    DEPFILE "${out}/stamp.d"
    COMMENT "Precasting the kernels of ${target}"
    VERBATIM)
  add_custom_target(${target}_precast DEPENDS "${out}/stamp")

  set(kind "")
  if(arg_STATIC)
    set(kind STATIC)
  elseif(arg_SHARED)
    set(kind SHARED)
  endif()
  add_library(${target} ${kind} "${source}")
  add_dependencies(${target} ${target}_precast)
  set_source_files_properties("${source}" PROPERTIES LANGUAGE ${language}
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    ${language}_VISIBILITY_PRESET hidden
    ${language}_CLANG_TIDY ""
    INTERPROCEDURAL_OPTIMIZATION OFF
    PRECAST_HEADER "${header}")
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${out}/include>")
  # Optimise even in a debug build, so that calls are fast. Turn off link-time optimisation, because
  # it would run the assembler in another place, where it cannot find the images.
  target_compile_options(${target} PRIVATE -O2 -fno-lto -ffp-contract=off
    "SHELL:-Xassembler \"-I${out}/src/${name}\""
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} pthread)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    target_link_options(${target} PRIVATE LINKER:--as-needed)
  endif()
endfunction()
