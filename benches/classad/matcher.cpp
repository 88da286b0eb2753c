// First fit on HTCondor's ClassAd library: the peer of examples/classad.rs, which runs it.
//
// Reads  the number of nodes, a line "cpu memory gpus" for each, then "cpu memory gpus share" for
//        each job.
// Prints "node ns" for each job: the first node that matches or -1, and the processor time taken
//        to try every node, as ranking them requires.
//
// Only matching is timed. Requirements are parsed and optimised beforehand, one match context is
// reused, and the nodes' own requirements are never evaluated.

#include <algorithm>
#include <ctime>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "classad/classad_distribution.h"

namespace {

constexpr long long WHOLE = 1000;

struct Job {
    long long cpu, memory, gpus, share;

    // The test that fails most often on a full cluster comes first.
    std::string requirements() const {
        std::string text;
        if (gpus > 0) {
            text = share == WHOLE ? "TARGET.WholeGpus >= " + std::to_string(gpus)
                                  : "TARGET.LargestShare >= " + std::to_string(share);
            text += " && ";
        }
        text += "TARGET.Cpus >= " + std::to_string(cpu);
        return text + " && TARGET.Memory >= " + std::to_string(memory);
    }
};

struct Node {
    long long cpu, memory;
    std::vector<long long> left;
    classad::ClassAd ad;

    void advertise() {
        ad.InsertAttr("Cpus", cpu);
        ad.InsertAttr("Memory", memory);
        ad.InsertAttr("WholeGpus", static_cast<long long>(std::ranges::count(left, WHOLE)));
        ad.InsertAttr("LargestShare", left.empty() ? 0 : std::ranges::max(left));
    }

    // Takes the tightest GPUs that serve.
    void start(const Job &job) {
        cpu -= job.cpu;
        memory -= job.memory;
        const auto tightness = [&](long long share) { return share < job.share ? WHOLE + 1 : share; };
        for (long long taken = 0; taken < job.gpus; ++taken) {
            *std::ranges::min_element(left, {}, tightness) -= job.share;
        }
        advertise();
    }
};

std::vector<Node> read_nodes() {
    size_t count = 0;
    std::cin >> count;
    std::vector<Node> nodes(count);
    for (Node &node : nodes) {
        size_t gpus = 0;
        std::cin >> node.cpu >> node.memory >> gpus;
        node.left.assign(gpus, WHOLE);
        node.advertise();
    }
    return nodes;
}

void place(const Job &job, std::vector<Node> &nodes, classad::MatchClassAd &match) {
    classad::ClassAd ad;
    ad.Insert("Requirements", classad::ClassAdParser().ParseExpression(job.requirements()));
    std::string error;
    if (!classad::MatchClassAd::OptimizeLeftAdForMatchmaking(&ad, &error)) {
        throw std::runtime_error(error);
    }
    match.ReplaceLeftAd(&ad);

    Node *first = nullptr;
    const std::clock_t began = std::clock();
    for (Node &node : nodes) {
        match.ReplaceRightAd(&node.ad);
        const bool matches = match.rightMatchesLeft();
        match.RemoveRightAd();
        if (matches && !first) first = &node;
    }
    const long long ns = (std::clock() - began) * (1'000'000'000 / CLOCKS_PER_SEC);
    match.RemoveLeftAd();

    if (first) first->start(job);
    std::cout << (first ? first - nodes.data() : -1) << ' ' << ns << '\n';
}

}  // namespace

int main() {
    std::vector<Node> nodes = read_nodes();
    std::vector<Job> jobs;
    for (Job job; std::cin >> job.cpu >> job.memory >> job.gpus >> job.share;) {
        jobs.push_back(job);
    }
    classad::MatchClassAd match;
    for (const Job &job : jobs) place(job, nodes, match);
}
