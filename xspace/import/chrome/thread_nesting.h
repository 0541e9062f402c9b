#pragma once

#include <vector>

#include "xspace/import/chrome/host_trace.h"

namespace xplainer::chrome {

// What the format leaves to the nesting of a thread's slices.
struct ThreadNesting {
  struct Flow {
    EventIndex from;
    EventIndex to;
    bool is_gradient;
  };

  // By event: it overlaps a more important slice without nesting, and so takes no part in nesting.
  std::vector<bool> crosses;
  // Between the slices that their points are bound to, in order of their ends.
  std::vector<Flow> flows;
};

// Reads no text. `gradient_category` is that of the flows from forward ops to backward ones.
ThreadNesting NestThreads(const HostTrace& trace, TextId gradient_category);

}  // namespace xplainer::chrome
