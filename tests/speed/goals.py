"""The speed goals. Each section prints its table and yields (goal, measured, bound, whether it is met)."""

from itertools import product

import pandas as pd

from bench.catalogue.models import MODELS
from bench.catalogue.names import REMEDIES
from bench.catalogue.settings import GRAPH_RECIPE
from tests.speed.commands import COMMANDS, SWEEPS, workplace
from tests.speed.timing import (
    HAS_AVX512,
    Cell,
    Generated,
    epoch_ms,
    kernel_share,
    ms_and_peak_mb,
    ms_in_turns,
    product_ms,
    trace_seconds,
)

FIVE = ("gcn", "sage", "gat", "jk", "appnp")
EPOCHS = 200


def at_least(goal, measured, bound):
    return goal, measured, f"≥ {bound}", measured >= bound


def at_most(goal, measured, bound):
    return goal, measured, f"≤ {bound}", measured <= bound


def show(table):
    print(table.round(2).to_string(), flush=True)


def race(cells, *baselines, epochs=0):
    """With `epochs`, ours is the mean over a run of so many. For PyG's first few, see `steady`.

    `kernels` is what would be left of ours if Python, autograd and torch's operators took no time.
    """

    def times(cell):
        found = ms_in_turns(cell, {"ours": epochs} | dict.fromkeys(baselines, 0))
        return found | {"kernels": found["ours"] * kernel_share(cell)}

    table = pd.DataFrame({name: times(cell) for name, cell in cells.items()}).T
    table = table.assign(**{f"× {who}": table[who] / table["ours"] for who in baselines})
    show(table)
    return table


def headline():
    """Cora at width 64, ms an epoch over whole runs, for each kind of processor and both recipes."""
    for held, trainable in product([False, True][: 1 + HAS_AVX512], (False, True)):
        wide = HAS_AVX512 and not held
        case = f"{'with' if wide else 'without'} AVX-512, {'trainable' if trainable else 'default'} recipe"
        print(case)
        cells = {cell: Cell(*cell, trainable=trainable, held=held) for cell in product(FIVE, (2, 8, 32))}
        table = race(cells, "stock", *["tuned"] * (not trainable), epochs=EPOCHS)
        total, per_layer = table.sum(), {"gcn": 1, "sage": 2, "gat": 1, "jk": 1, "appnp": 0}
        weights = sum(per_layer[model] * (depth - 1 - (model != "jk")) for model, depth in table.index)
        products = product_ms(held) * weights * (3 if trainable else 4)
        print("sums:", ", ".join(f"{who} {ms:.0f}" for who, ms in total.items() if "×" not in who))
        print(
            f"hidden layers' products, no zero skipped: {products:.0f}, {total.stock / products:.1f} × stock"
        )
        goal = ((11, 10), (16, 14))[wide][trainable]
        yield at_least(f"{case}: times stock PyG", total.stock / total.ours, goal)
        if wide and not trainable:
            yield at_least(f"{case}: times tuned PyG", total.tuned / total.ours, 7.5)
        if not trainable:
            yield at_least(f"{case}: worst cell, times tuned PyG", table["× tuned"].min(), 4)


def steady():
    """Stock PyG over whole runs, ms an epoch. The other sections time only its first epochs."""
    cells = {
        "gcn 8": Cell("gcn", 8),
        "jk 8, trainable, without AVX-512": Cell("jk", 8, trainable=True, held=HAS_AVX512),
        "gin 2, proteins": Cell("gin", 2, "proteins"),
    }
    rows = {
        name: [ms_in_turns(cell, {"stock": epochs})["stock"] for epochs in (0, EPOCHS)]
        for name, cell in cells.items()
    }
    table = pd.DataFrame(rows, index=["first", "all"]).T
    show(table)
    yield at_most("PyG's first epochs over its whole run", table["first"].sum() / table["all"].sum(), 1.1)


def forms():
    """Every model and remedy at depth 8 against its form in stock PyG, ms an epoch. Cora, or whole graphs."""
    names = [*MODELS, *(f"gcn+{remedy}" for remedy in REMEDIES if remedy != "jk")]
    on_graphs = {name for name, model in MODELS.items() if "node" not in model.tasks}
    cells = {name: Cell(name, 8, "mutag" if name in on_graphs else "cora") for name in names}
    ratios = race(cells, "stock")["× stock"]
    yield at_least("worst model or remedy on Cora: times stock PyG", ratios.drop([*on_graphs]).min(), 3)
    for name in sorted(on_graphs):
        yield at_least(f"{name} on MUTAG: times stock PyG", ratios[name], 3)
    floor = epoch_ms("ours", Cell("sage", 10, "mutag"))
    print(f"DiffPool's ten convolutions, as a plain GraphSAGE with no pooling: {floor:.1f}")


def datasets():
    """Dense features, many edges and no features, at depth 4 against stock PyG, ms an epoch."""
    models = {
        "photo": (*FIVE, "gcn+skip", "gcn+prenorm"),
        "tolokers": (*FIVE, "gcn+skip", "gcn+prenorm"),
        "imdb-binary": ("gcn", "sage", "gin"),
    }
    cells = {(source, model): Cell(model, 4, source) for source in models for model in models[source]}
    yield at_least("worst other data set: times stock PyG", race(cells, "stock")["× stock"].min(), 3)


def inputs():
    """Other widths and graphs at depth 4, ms an epoch."""
    variants = {
        "width 16": {"hidden": 16},
        "width 100": {"hidden": 100},
        "width 256": {"hidden": 256},
        "citeseer": {"dataset": "citeseer"},
        "pubmed": {"dataset": "pubmed"},
        "dense, degree 50": {"dataset": Generated(5_000, 125_000)},
        "200,000 nodes": {"dataset": Generated(200_000, 2_000_000)},
    }
    cells = {(name, model): Cell(model, 4, **variant) for name, variant in variants.items() for model in FIVE}
    yield at_least("worst other input: times tuned PyG", race(cells, "tuned")["× tuned"].min(), 2)


def scaling():
    """GAT as depth and edges double: ms an epoch, and the process's peak MB."""
    # Large enough that no size fits in the processor's cache, or hides under the peak of start-up.
    series = {
        "depth": [Cell("gat", depth, "pubmed") for depth in (32, 64, 128)],
        "edges": [Cell("gat", 4, Generated(20_000, edges)) for edges in (1_000_000, 2_000_000, 4_000_000)],
    }
    rows = {(str(c.dataset), c.depth): ms_and_peak_mb("ours", c) for cells in series.values() for c in cells}
    rows["pubmed, stock PyG", 32] = ms_and_peak_mb("stock", series["depth"][0])
    table = pd.DataFrame(rows, index=["ms", "MB"]).T
    show(table)
    for index, name in enumerate(series):
        small, middle, large = (table.iloc[3 * index + step] for step in range(3))
        for unit, growth in ((large - middle) / (middle - small)).items():
            yield at_most(f"{unit} added by doubling {name} again (linear: 2)", growth, 2.5)
    yield at_most(
        "peak memory over stock PyG's, GAT 32 on PubMed", table.MB["pubmed", 32] / table.MB.iloc[-1], 0.5
    )


def layers():
    """Every model and remedy on Cora: ms for one more layer, from depths 4 and 20."""
    names = [name for name, model in MODELS.items() if "node" in model.tasks]
    names += [f"gcn+{remedy}" for remedy in REMEDIES if remedy != "jk"]
    ms = pd.Series(
        {name: (epoch_ms("ours", Cell(name, 20)) - epoch_ms("ours", Cell(name, 4))) / 16 for name in names}
    )
    table = pd.DataFrame({"ms": ms, "× gcn": ms / ms["gcn"]})
    show(table)
    more_products = ["sage", "gin", "adgn", "g2", "gcn+skip", "gcn+prenorm", "gcn+groupnorm"]
    more_mathematics = [*more_products, "gat", "gatv2", "gcn+ppr", "gcn+heat", "gcn+contranorm"]
    yield at_most("dearest model or remedy: plain layers", table["× gcn"].drop(more_mathematics).max(), 1.5)


def reach():
    """Seconds to trace the default sweep's 30 runs, on networks whose units are all alive."""
    traced = {model: sum(trace_seconds(Cell(model, 2**power)) for power in range(6)) for model in FIVE}
    # An epoch's time is linear in the depth, so the mean of the two ends is the mean of all 32.
    epoch = {model: sum(epoch_ms("ours", Cell(model, depth)) for depth in (1, 32)) / 2000 for model in FIVE}
    table = pd.DataFrame({"tracing": traced, "training": pd.Series(epoch) * 200 * 32 * 5})
    show(table)
    yield at_most(
        "reach: percent added to the default sweep", 100 * table.tracing.sum() / table.training.sum(), 5
    )


def graphs():
    """PROTEINS, ms an epoch over whole runs. PyG's dense DiffPool is padded to the largest graph."""
    cells = {cell: Cell(*cell, "proteins") for cell in product(("gin", "gcn", "sage"), (2, 8, 32))}
    ratios = race(cells, "stock", epochs=GRAPH_RECIPE["epochs"])["× stock"]
    yield at_least("worst graph model: times stock PyG", ratios.min(), 5)
    ratios = race({("diffpool", depth): Cell("diffpool", depth, "proteins") for depth in (3, 8)}, "stock")[
        "× stock"
    ]
    yield at_least("DiffPool: times PyG's dense form", ratios["diffpool"].min(), 5)


def features():
    """Whole commands and API calls from a cold process, in seconds."""
    with workplace() as place:
        table = pd.DataFrame({case: place.sweep_seconds(**options) for case, options in SWEEPS.items()}).T
        show(table)
        others = pd.Series({name: place.seconds(*command) for name, command in COMMANDS.items()})
        show(others)
        one, two = (
            place.sweep_seconds(api=False, depths="6-10", seeds=2, jobs=jobs)["command"] for jobs in (1, 2)
        )
    yield at_most("--help, seconds", others["--help"], 0.5)
    yield at_most("a repeated sweep, seconds", table["repeated"].max(), 3)
    yield at_most("PageRank diffusion of PubMed, seconds", others["ppr: pubmed"], 30)
    print(f"a 50-run sweep takes {one:.0f} s on one worker and {two:.0f} s on two, with start-up and figures")


SECTIONS = {
    section.__name__: section
    for section in (headline, steady, forms, datasets, inputs, scaling, layers, reach, graphs, features)
}
