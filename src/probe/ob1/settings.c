#include "probe/ob1/settings.h"

mb_ob1_params_t mb_ob1_params;
