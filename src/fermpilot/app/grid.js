// AG Grid, updated in place so that a cell being typed in survives. Its free edition has no clipboard, hence paste().
import { AllCommunityModule, createGrid, themeQuartz } from "nicegui-aggrid";

const ROW_NUMBERS = { headerName: "row", valueGetter: "node.rowIndex + 2", cellClass: "row-number", width: 58 };

const wordWidth = (word) => 8.5 * word.length + 26;

export default {
  template: '<div @paste="paste" @copy="copy" @keydown="undo"></div>',
  props: { columns: Array, rows: Array, answered: Number },
  mounted() {
    this.asked = this.answered;
    this.api = createGrid(
      this.$el,
      {
        theme: themeQuartz.withParams({ accentColor: "#0072B2", columnBorder: true, cellHorizontalPadding: 10 }),
        defaultColDef: { sortable: false, cellDataType: false, suppressMovable: true, wrapHeaderText: true },
        rowSelection: { mode: "multiRow" },
        selectionColumnDef: { pinned: "left", width: 38, suppressNavigable: true },
        rowHeight: 34,
        headerHeight: 56,
        getRowId: ({ data }) => String(data.row),
        stopEditingWhenCellsLoseFocus: true,
        enterNavigatesVerticallyAfterEdit: true,
        tooltipShowDelay: 200,
        onCellEditingStarted: ({ data }) => (this.begun = [...data.cells]),
        onCellEditingStopped: () => (this.begun = null),
      },
      { modules: [AllCommunityModule] },
    );
    this.showColumns();
    this.showRows();
    addEventListener("beforeunload", this.finish);
  },
  unmounted() {
    removeEventListener("beforeunload", this.finish);
    this.api.destroy();
  },
  watch: {
    columns(now, before) {
      if (JSON.stringify(now) !== JSON.stringify(before)) this.showColumns();
    },
    rows: "showRows",
  },
  methods: {
    showColumns() {
      const columns = this.columns.map(({ name, pinned }, index) => ({
        colId: `c${index}`,
        headerName: name,
        pinned,
        editable: true,
        [pinned ? "width" : "minWidth"]: Math.max(84, 4.5 * name.length + 30, ...name.split(" ").map(wordWidth)),
        flex: pinned ? null : 1,
        valueGetter: ({ data }) => data.cells[index],
        valueSetter: ({ data, newValue }) => this.send(data.row, index, [[newValue ?? ""]], this.begun),
        tooltipValueGetter: ({ data }) => data?.faults[index],
        cellClassRules: { bad: ({ data }) => Boolean(data.faults[index]) },
      }));
      this.api.setGridOption("columnDefs", [{ ...ROW_NUMBERS, pinned: "left", suppressNavigable: true }, ...columns]);
    },
    showRows() {
      if (this.answered < this.asked) return; // These rows lack an edit that is on its way.
      this.api.setGridOption("rowData", JSON.parse(JSON.stringify(this.rows)));
    },
    send(row, column, block, begun) {
      const rows = block.map((_, index) => this.api.getRowNode(String(row + index))?.data.cells).filter(Boolean);
      const seen = begun ? [begun] : rows.map((cells) => [...cells]);
      this.$emit("edit", { row, column, block, seen, number: ++this.asked });
      rows.forEach((cells, index) => cells.splice(column, block[index].length, ...block[index]));
      return true;
    },
    finish() {
      this.api.stopEditing();
    },
    focused() {
      const cell = this.api.getFocusedCell();
      const column = cell?.column.getColId().match(/^c(\d+)$/);
      return column && [cell.rowIndex, Number(column[1])];
    },
    paste(event) {
      const text = event.clipboardData.getData("text/plain").replace(/\r?\n$/, "");
      if (!this.focused() || (event.target.matches("input[type=text]") && !/[\t\n]/.test(text))) return;
      event.preventDefault();
      this.api.stopEditing(true);
      this.send(...this.focused(), text.split(/\r?\n/).map((line) => line.split("\t")));
    },
    copy(event) {
      if (!this.focused() || event.target.matches("input[type=text]")) return;
      const [row, column] = this.focused();
      event.preventDefault();
      event.clipboardData.setData("text/plain", this.rows[row].cells[column]);
    },
    undo(event) {
      if ((event.ctrlKey || event.metaKey) && event.key === "z" && !this.begun) this.$emit("undo");
    },
    deleteTicked() {
      this.$emit("delete", { rows: this.api.getSelectedRows() });
      this.api.deselectAll();
    },
  },
};
