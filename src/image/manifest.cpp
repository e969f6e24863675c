#include "image/blob_store.h"
