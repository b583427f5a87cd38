"""Reviews: questions, answers, the learners, audits and estimates."""
