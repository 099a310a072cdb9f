# The tool once more, with the toy language. It links the ordinary tool's own objects, and only the
# registry has one more line. tests/e2e/test_toy_language.py adds the Python side in the same way.
set(out "${PROJECT_BINARY_DIR}/generated/toy")
file(COPY "${PROJECT_SOURCE_DIR}/python/precast/messages" DESTINATION "${out}/python/precast" PATTERN __pycache__ EXCLUDE)
configure_file(python/messages.py "${out}/python/precast/languages/toy/messages.py" COPYONLY)
generate_messages("${out}/python" "${out}")

set(registry "${PROJECT_SOURCE_DIR}/src/languages/registry.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${registry}")
file(READ "${registry}" text)
string(REPLACE "PRECAST_LANGUAGE(cuda)," "PRECAST_LANGUAGE(cuda), PRECAST_LANGUAGE(toy)," text "${text}")
file(CONFIGURE OUTPUT "${out}/registry.cpp" CONTENT "${text}" @ONLY)

add_executable(precast_with_toy src/language.cpp "${out}/registry.cpp")
target_include_directories(precast_with_toy PRIVATE "${out}")
target_compile_options(precast_with_toy PRIVATE -O0)
target_link_libraries(precast_with_toy PRIVATE precast_cli precast_warnings)
