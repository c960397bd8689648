// How many threads are worth starting.
#pragma once

namespace mlpk {

// The processors that this process may run on, or fewer under a container's quota. At least 1.
int usable_processors();

}  // namespace mlpk
