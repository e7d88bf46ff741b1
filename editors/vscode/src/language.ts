/** As `package.json` declares it. */
export const LANGUAGE = "axiom";
