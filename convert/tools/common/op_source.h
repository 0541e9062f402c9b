#pragma once

// For the tools that show nothing but the times of ops, which a folder capture may lack the files
// for.

#include "convert/session/session.h"

namespace xplainer::tools {

bool HasOpSource(const Capture& capture);
// Throws, naming the missing file, if no host has one.
void RequireOpSource(const session::Session& session);

}  // namespace xplainer::tools
