"""One network, written out by hand in each dialect, and ways to load text.

`wet` has two parents of different sizes and no two rows alike, so any wrong table order shows.
"""

import warnings

import numpy as np
import pytest

import diffbayes as db

GARDEN = db.BayesNet(
    {"rain": [], "hose": [], "wet": ["rain", "hose"]},
    {
        "rain": [0.2, 0.8],
        "hose": [0.5, 0.3, 0.2],
        "wet": [[[0.8, 0.9, 0.99], [0.05, 0.4, 0.7]], [[0.2, 0.1, 0.01], [0.95, 0.6, 0.3]]],
    },
    {"rain": ["yes", "no"], "hose": ["off", "low", "high"], "wet": ["yes", "no"]},
)

ANNOTATED = GARDEN.replace(
    cuts={"hose": db.Intervals([1, 5], low=0)},
    annotations=db.Annotations(
        "The garden",
        'Two lines,\nwith a "node wet" & {more}',
        {
            "rain": db.Annotation("Rain?", "50% of the states (in May); or so", (100, 50), {"no": "Dry"}),
            "hose": db.Annotation(position=(300, 50)),
            "wet": db.Annotation("Wet\ngrass", "This node wet is a\tleaf }", (200, 170)),
        },
        (db.Annotation("Not for winter", position=(400, 200)),),
    ),
)

BIF = """\
network garden {
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable hose {
  type discrete [ 3 ] { off, low, high };
}
variable wet {
  type discrete [ 2 ] { yes, no };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( hose ) {
  table 0.5, 0.3, 0.2;
}
probability ( wet | rain, hose ) {
  (yes, off) 0.8, 0.2;
  (no, off) 0.05, 0.95;
  (yes, low) 0.9, 0.1;
  (no, low) 0.4, 0.6;
  (yes, high) 0.99, 0.01;
  (no, high) 0.7, 0.3;
}
"""

QUOTED_BIF = """\
// A "garden
network "The garden" { /* two
  lines } */
  property "see http://example.org/{a}; or not" ;
}
variable "rain" { //2 values
  type discrete[2] { "yes" "no" };
  property "position = (73, 165)" ;
}
variable "hose" {
  property weight = {1, 2}
  type discrete[3] { "off" "low" "high" };
}
variable "wet" { type discrete[2] { "yes" "no" }; }
probability ( "rain" ) { default 0.2 0.8; }
probability ( "hose" ) { table 5.0E-1 .3 0.2 ; }
probability ( "wet" "rain" "hose" ) {
  table 0.8 0.9 0.99 0.05 0.4 0.7 // yes
        0.2 0.1 0.01 0.95 0.6 0.3 ;
}
"""

XMLBIF = """\
<?xml version="1.0" encoding="US-ASCII"?>
<!DOCTYPE BIF [
  <!ELEMENT BIF ( NETWORK )*>
  <!ATTLIST VARIABLE TYPE (nature|decision|utility) "nature">
]>
<BIF VERSION="0.3">
<NETWORK>
<VARIABLE TYPE="nature"><NAME>rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME>
  hose
</NAME><OUTCOME> off </OUTCOME><OUTCOME>low</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
<VARIABLE><NAME>wet</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME><PROPERTY>a = 1</PROPERTY></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
<TABLE>0.8 0.2 0.9 0.1 0.99 0.01 <!-- 3 rows so far --> 0.05 0.95 0.4 0.6 0.7 0.3</TABLE>
</DEFINITION>
</NETWORK>
</BIF>
"""

OLD_XMLBIF = """\
<?XML VERSION="1.0"?>
<BIF><NETWORK><NAME>garden</NAME>
<VARIABLE><NAME>rain</NAME><TYPE>discrete</TYPE><VALUE>yes</VALUE><VALUE>no</VALUE></VARIABLE>
<VARIABLE><NAME>hose</NAME><VALUE>off</VALUE><VALUE>low</VALUE><VALUE>high</VALUE></VARIABLE>
<VARIABLE><NAME>wet</NAME><TYPE>discrete</TYPE><VALUE>yes</VALUE><VALUE>no</VALUE></VARIABLE>
<PROBABILITY><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></PROBABILITY>
<PROBABILITY><FOR>hose</FOR><TABLE>0.5 0.3 0.2</TABLE></PROBABILITY>
<PROBABILITY><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
<TABLE>0.8 0.9 0.99 0.05 0.4 0.7 0.2 0.1 0.01 0.95 0.6 0.3</TABLE></PROBABILITY>
</NETWORK></BIF>
"""

NET = """\
net { node_size = (80 40); HR_Desc = "50% of a \\"garden\\"; {more}"; }
node rain { label = "Rain?"; states = ("yes" "no"); }
discrete node hose { states = (off low high); position = (1 -2); }
node wet { states = ("yes" "no"); }
potential (rain) { data = (0.2 0.8); }
potential (hose |) { data = (0.5 0.3 0.2); experience = (10); }
potential (wet | rain hose)
{
  data
  = (((0.8 0.2)     % rain=yes hose=0
      (0.9 0.1)     % rain=yes hose=1
      (0.99 0.01))  % rain=yes hose=2
     ((0.05 0.95) (0.4 0.6) (0.7 0.3)));
}
"""

XDSL = """\
<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="garden">
<nodes>
<cpt id="rain"><state id="yes"/><state id="no"/><probabilities>0.2 0.8</probabilities></cpt>
<cpt id="hose"><state id="off"/><state id="low"/><state id="high"/>
  <probabilities>0.5 0.3 0.2</probabilities></cpt>
<cpt id="wet"><state id="yes"/><state id="no"/><parents>rain hose</parents>
  <probabilities>0.8 0.2 0.9 0.1 0.99 0.01 0.05 0.95 0.4 0.6 0.7 0.3</probabilities></cpt>
</nodes>
<extensions><genie app="GeNIe"><node id="wet"><name>Wet grass</name></node></genie></extensions>
</smile>
"""

GATES_XDSL = XDSL.replace(
    "</nodes>",
    """\
<deterministic id="sound"><state id="none"/><state id="hiss"/><state id="drum"/><parents>rain hose</parents>
  <resultingstates>drum drum hiss none hiss hiss</resultingstates></deterministic>
<noisymax id="mud"><state id="deep"/><state id="some"/><state id="none"/><parents>rain hose</parents>
  <strengths>0 1 2 0 1</strengths>
  <parameters>0.5 0.3 0.2  0 0 1  0.4 0.5 0.1  0.1 0.3 0.6  0 0 1  0.01 0.04 0.95</parameters></noisymax>
</nodes>""",
)

DIAGNOSIS_XDSL = """\
<smile version="1.0" id="Boiler" numsamples="10000">
<properties><property id="author">R &amp; D</property></properties>
<nodes>
<cpt id="valve" diagtype="target" ranked="true">
  <state id="ok"/><state id="stuck" fault="true"/><state id="worn" fault="true"/>
  <probabilities>0.9 0.04 0.06</probabilities></cpt>
<cpt id="lid"><state id="on"/><state id="off"/><probabilities>0.8 0.2</probabilities></cpt>
<deterministic id="hiss" diagtype="observation" mandatory="true">
  <state id="no" default="true"/><state id="yes"/><parents>valve</parents>
  <resultingstates>no yes no</resultingstates><property id="from">Manual, p. &lt;7&gt;
and 8</property></deterministic>
</nodes>
<observationcost>
<node id="valve"><parents>lid</parents><cost>30 12.5</cost></node><node id="hiss"><cost>2</cost></node>
</observationcost>
<cases><case name="May &quot;24" category="night"><comment>Loud</comment>
  <evidence node="hiss" state="yes"/><evidence node="lid" state="on"/></case><case name="empty"/></cases>
</smile>
"""

DNE = """\
// ~->[DNET-1]->~
bnet garden {
comment = "A \\"garden\\";\\nlong\\
\t\\| and \\
\tgreen";
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; NodeSet Node {Color = 0xc0c0c0;}; };
node rain {
\tkind = NATURE; discrete = TRUE; states = (yes, no); statetitles = (, "Dry"); parents = ();
\tprobs = (0.2, 0.8); title = "Rain?";
\tvisual V1 { center = (90, 66); link 1 { path = ((1, 2), (3, 4)); }; };
\t};
node hose { states = (off, low, high); probs = (0.5, 0.3); };
node NOTE1 { kind = CONSTANT; discrete = FALSE; title = "Depth"; value = 0.1; };
node wet { states = (yes, no); parents = (rain, hose);
\tprobs = // yes no
\t\t(((0.8, 0.2), (0.9, 0.1), (0.99, 0.01)), /* dry */
\t\t ((0.05, 0.95), (0.4, 0.6), (0.7, 0.3))); // no high ;
\t};
ElimOrder = (rain, hose, wet);
};
"""

GATES_DNE = DNE.replace(
    "ElimOrder",
    """\
node sound { chance = DETERMIN; states = (none, hiss, drum); levels = (0, 20, 60.5); parents = (rain, hose);
  functable = ((drum, #2, hiss), (none, hiss, 20)); evidence = hiss; };
node depth { discrete = FALSE; chance = DETERMIN; levels = (0, 2, INFINITY); parents = (wet);
  functable = (2, 0.5); value = 7; };
node count { discrete = TRUE; levels = (1, 2.5); probs = (0.5, 0.5); evidence = #1; };
ElimOrder""",
)

UAI = """\
BAYES
3
2 3 2
3
3 0 1 2  # the tables need not follow the variables' order
1 1
1 0

12
8e-1 0.2 0.9 0.1 0.99 0.01
0.05 0.95 0.4 0.6 0.7 0.3
3 0.5 0.3 0.2
2 0.2 0.8
"""

EXTENSIONS = ["bif", "xmlbif", "net", "xdsl", "dne", "uai", "json"]


def load_text(folder, extension, text, **options):
    path = folder / f"network.{extension}"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return db.load(path, **options)


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def assert_refused(folder, extension, text, reason, line, variable):
    with pytest.raises(db.FormatError, match=reason) as caught:
        load_text(folder, extension, text)
    assert (caught.value.line, caught.value.variable) == (line, variable)
    assert str(caught.value).startswith(str(folder / f"network.{extension}"))


def save_quietly(model, path, **options):
    """Saves without the warning about names that the format cannot hold."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        db.save(model, path, **options)
    return path


def numbered(net):
    """The network as UAI holds it."""
    at = {v: position for position, v in enumerate(net.variables)}
    parents = {at[v]: [at[p] for p in net.parents[v]] for v in at}
    return db.BayesNet(parents, {at[v]: np.array(net.tables[v]) for v in at})
