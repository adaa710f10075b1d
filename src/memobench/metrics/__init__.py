"""From records to answers: rates, diagnosis, audit, studies and reports."""
