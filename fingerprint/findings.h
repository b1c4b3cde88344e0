/* Two surveys as a case's "observed", and that as a table and plain sentences. */
#ifndef MB_FINGERPRINT_FINDINGS_H
#define MB_FINGERPRINT_FINDINGS_H

#include "survey.h"

enum { MB_POSTED, MB_UNEXPECTED, MB_QUEUES };

void mb_findings_record(const mb_survey_t surveys[MB_QUEUES], json_t *observed);

extern const mb_reporter_t mb_findings_reporter;

#endif
