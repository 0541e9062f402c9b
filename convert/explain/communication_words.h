#pragma once

// How collectives and those who take part in them are put into words.

#include <string>
#include <vector>

#include "convert/job/job.h"

namespace xplainer::explain {

// "rank3", or "node-1 GPU 2" if the host has several devices.
std::string ParticipantName(const job::Job& job, int participant);
// "all-reduce of 64 MiB (f16) among 8 ranks".
std::string CollectiveName(const job::CollectiveTotal& total);
// "195 GB/s of bus bandwidth" or, for a small one, "0.021 ms each". With ranks missing it is a
// bound.
std::string CollectiveSpeed(const job::CollectiveTotal& total);
// "Only 2 of 128 ranks are in the capture", or empty if none is known to be missing.
std::string MissingRanks(const job::Communication& communication);

// What was left unmatched or assumed, a sentence each.
std::vector<std::string> CommunicationNotes(const job::Job& job);

}  // namespace xplainer::explain
