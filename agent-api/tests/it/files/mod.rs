//! One application in many files.

mod edits;
mod findings;
mod order;
mod properties;
mod review;

const SHOP: &str = r#"
    //- /app.axiom.json
    {
      "include": ["parts/*.axiom-nodes.json"],
      "nodes": {
        "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"}
      },
      "edges": {}
    }
    //- /parts/data.axiom-nodes.json
    {
      "nodes": {
        "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}}
      }
    }
    //- /parts/screens.axiom-nodes.json
    {
      "nodes": {
        "home": {"id": "home", "kind": "view", "children": ["total"]},
        "total": {"id": "total", "kind": "text", "value": {"kind": "ref", "targetId": "count"}}
      }
    }
"#;
