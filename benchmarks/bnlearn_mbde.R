# Rscript bnlearn_mbde.R ROWS.csv STARTS: averages tabu searches with the mbde score from so many random graphs.
# Numbers get three levels by Hartemink's method, which replace them in the file.
# Prints the CPU seconds, and then one line for each arc.
suppressMessages(library(bnlearn))
set.seed(1)
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
set <- as.character(rows$intervened)
rows$intervened <- NULL
experiments <- sapply(intersect(names(rows), set), function(name) which(set == name), simplify = FALSE)
seconds <- system.time({
  if (is.numeric(rows[[1]])) {
    rows <- discretize(rows, method = "hartemink", breaks = 3, ibreaks = 20, idisc = "quantile")
  }
  starts <- random.graph(names(rows), as.integer(commandArgs(TRUE)[2]), method = "melancon", burn.in = 1e5,
                         every = 100, max.in.degree = if (ncol(rows) > 12) 3 else ncol(rows) - 1)
  graphs <- lapply(starts, function(start) tabu(rows, start, score = "mbde", exp = experiments, iss = 1, tabu = 50))
  dag <- suppressWarnings(averaged.network(custom.strength(graphs, names(rows), cpdag = FALSE)))
})
write.csv(cbind(rows, intervened = set), commandArgs(TRUE)[1], row.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]], "\n")
write.table(arcs(dag), quote = FALSE, row.names = FALSE, col.names = FALSE)
