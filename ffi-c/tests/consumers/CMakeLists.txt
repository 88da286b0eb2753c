cmake_minimum_required(VERSION 3.16)
project(consumers C CXX)
find_package(schedlet 0.1 REQUIRED)

add_executable(shared place.c)
target_link_libraries(shared schedlet::schedlet)

add_executable(static place.cpp)
target_link_libraries(static schedlet::static)
