#include "runtime/serve/transfers.h"

#include <utility>

namespace mlpk::serve {

void Transfers::Transfer::hold(size_t bytes) {
  leave();
  while (all_.held_ + bytes > all_.budget_ && !all_.by_progress_.empty()) {
    Transfer& stalled = *all_.by_progress_.front();
    stalled.leave();
    stalled.drop_();
  }
  if (bytes == 0) return;
  place_ = all_.by_progress_.insert(all_.by_progress_.end(), this);
  all_.held_ += bytes_ = bytes;
}

void Transfers::Transfer::leave() {
  if (bytes_ == 0) return;
  all_.by_progress_.erase(place_);
  all_.held_ -= std::exchange(bytes_, 0);
}

}  // namespace mlpk::serve
