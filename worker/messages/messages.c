#include "worker/messages/messages.h"
