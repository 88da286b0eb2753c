// The header and its macros, from C++17.
#include <array>
#include <iostream>
#include <string_view>

#include <schedlet.h>

int main() {
    static std::array<char, SCHEDLET_CLUSTER_BYTES(1, 4, 1)> buffer;
    schedlet_capacity capacity{};
    capacity.nodes = 1;
    capacity.jobs = 4;
    capacity.resources = 1;
    capacity.queues = SCHEDLET_NONE;

    const uint64_t cpus = 16;
    schedlet_node node{};
    node.key = 7;
    node.amounts = &cpus;
    node.amounts_len = 1;

    schedlet_ask ask{};
    ask.min = 2;
    ask.preferred = 64;
    schedlet_request request{};
    request.amounts = &ask;
    request.amounts_len = 1;

    schedlet_placement placements[1];
    schedlet_grant grants[1];
    schedlet_victim victims[1];
    const schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);
    schedlet_cluster *cluster;
    schedlet_node_id id;
    schedlet_job job{};
    schedlet_plan plan;
    if (std::string_view(schedlet_library_version()) != SCHEDLET_LIBRARY_VERSION ||
        schedlet_cluster_init(buffer.data(), buffer.size(), &capacity, &cluster) ||
        schedlet_cluster_add_node(cluster, &node, &id) ||
        schedlet_cluster_add_request(cluster, &request, &job.request) ||
        schedlet_cluster_plan(cluster, &job, 0, nullptr, &rows, &plan) || !plan.placed)
        return 1;
    std::cout << "node " << plan.placements[0].node_key << ", " << plan.grants[0].amount << " cpus\n";
}
