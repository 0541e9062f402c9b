#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "xspace/import/chrome/trace.h"
#include "xspace/model/facts.h"

namespace xplainer::chrome {

// One host's share of a trace that is in order.
struct HostTrace {
  std::string name;  // Tells it from the other hosts of the trace; empty if there are none.
  std::shared_ptr<TextTable> texts;  // Those of the whole trace.
  TraceHeader header;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  Buffer<TraceEvent> events;     // Their arguments still lie in the trace.
  std::vector<EventRole> roles;  // By event.

  std::string_view Text(TextId id) const { return (*texts)[id]; }
  const Process& ProcessOf(const TraceEvent& event) const {
    return processes[threads[event.thread].process];
  }
};

}  // namespace xplainer::chrome
