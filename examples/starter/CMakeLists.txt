cmake_minimum_required(VERSION 3.20)
project(starter C)

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/precast.lock")
  add_subdirectory(vendor)  # after `precast vendor`, building takes only a compiler
else()
  find_package(Precast REQUIRED)
  precast_add_library(ops MANIFEST precast.toml)
endif()

add_executable(main main.c)
target_link_libraries(main PRIVATE ops ${CMAKE_DL_LIBS})
