# Rscript bnlearn_tabu.R ROWS.csv: prints the CPU seconds of bnlearn's tabu search, and then one line for each arc.
suppressMessages(library(bnlearn))
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
rows[] <- lapply(rows, function(column) if (is.factor(column)) column else as.double(column))
seconds <- system.time(dag <- tabu(rows))
cat(seconds[["user.self"]] + seconds[["sys.self"]], "\n")
write.table(arcs(dag), quote = FALSE, row.names = FALSE, col.names = FALSE)
