#pragma once

namespace xplainer::cli {

// From now on, a failed `new` or `malloc` ends the program with one line and status 1. Throwing is
// no way out: Abseil's tables crash after a failed growth, and RapidJSON writes to a null pointer.
void EndWhenOutOfMemory();

}  // namespace xplainer::cli
