"""Every table and figure of Hong and Yu, "When does embedding arithmetic fail?".

`study.arithmetic_study` runs them all, on a `run.Run` for each collection. `probe_tables` reads the queries, and
`batch_search` answers them. The other modules build the sections of the report. Numbers of tables, figures and
appendices refer to the paper.
"""
