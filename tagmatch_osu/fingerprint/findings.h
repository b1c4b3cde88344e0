/* Two surveys as a case's "observed", and that as a table and plain sentences. */
#ifndef MB_FINGERPRINT_FINDINGS_H
#define MB_FINGERPRINT_FINDINGS_H

#include "fingerprint/survey.h"

enum { MB_POSTED, MB_UNEXPECTED, MB_QUEUES };

/* The step whose cost stands for a queue that still fits the caches: 1,024 entries. */
enum { MB_USUAL_STEP = 4 };

void mb_findings_record(const mb_survey_t surveys[MB_QUEUES], json_t *observed);

extern const mb_reporter_t mb_findings_reporter;

#endif
