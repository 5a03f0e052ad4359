"""Print the samples and seconds of GRAPE's second-order LINE. It runs in GRAPE's environment, not in ours.

Arguments: a CSV file of ties without a header, the number of persons, the width, the epochs.
"""

import sys
import time

from ensmallen import Graph, models

if __name__ == "__main__":
    persons, width, epochs = map(int, sys.argv[2:])
    graph = Graph.from_csv(
        edge_path=sys.argv[1],
        edge_list_separator=",",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        edge_list_numeric_node_ids=True,
        number_of_nodes=persons,
        directed=False,
        verbose=False,
    )
    graph.enable(vector_sources=True)  # its fastest layout
    model = models.SecondOrderLINE(embedding_size=width, epochs=epochs, verbose=False)
    began = time.perf_counter()
    model.fit_transform(graph)
    print(epochs * graph.get_number_of_directed_edges(), time.perf_counter() - began)
