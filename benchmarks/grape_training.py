"""Print the seconds that one of GRAPE's models trains. It runs in GRAPE's environment, not in ours.

Arguments: a CSV file of ties without a header, the number of persons, the model, its settings as JSON.
"""

import json
import sys
import time

from ensmallen import Graph, models

if __name__ == "__main__":
    ties, persons, name, settings = sys.argv[1:]
    graph = Graph.from_csv(
        edge_path=ties,
        edge_list_separator=",",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        edge_list_numeric_node_ids=True,
        number_of_nodes=int(persons),
        directed=False,
        verbose=False,
    )
    graph.enable(vector_sources=True)  # its fastest layout
    model = getattr(models, name)(**json.loads(settings), verbose=False)
    began = time.perf_counter()
    model.fit_transform(graph)
    print(time.perf_counter() - began)
