#pragma once

#include "xspace/model/capture.h"

namespace xplainer {

class Host;

// Fills `host.delays`: what each instant of the steps went to. The host has its steps already.
void AddDelays(const Capture& capture, Host& host);

}  // namespace xplainer
