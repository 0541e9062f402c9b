#pragma once

// glibc keeps freed memory for later, in a pool for each of many threads. A server that evicts
// captures all day would hold several times its budget that way.

#include <cstddef>

namespace xplainer::server {

// Makes large blocks go back to the system when they are freed. Call it before starting threads.
void ReturnLargeBlocksAtOnce();

// Gives back the free pages between small blocks. That takes time, so it happens only while the
// process is larger than `resident_bytes`.
void ReturnFreePagesAbove(size_t resident_bytes);

}  // namespace xplainer::server
