#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "xspace/base/time_span.h"

namespace xplainer::run {

// Something that a program did, such as a call or a kernel. Equal symbols mean the same thing.
struct Token {
  TimeSpan span;
  uint32_t symbol = 0;
  bool compiles = false;
  // It comes once a step by its nature, so its loop wins over one of epochs around it.
  bool paces_steps = false;
};

// One turn of a loop: the tokens from `begin` up to `end`.
struct Repeat {
  size_t begin = 0;
  size_t end = 0;
  bool cut_off = false;
};

// The turns of the outermost loop that fills most of `tokens`, which are in order of start. Empty
// if nothing repeats. Turns may differ in how often their inner loops run. The cost is linear.
std::vector<Repeat> FindRepeats(std::span<const Token> tokens);

}  // namespace xplainer::run
